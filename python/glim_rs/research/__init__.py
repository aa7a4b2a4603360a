"""The benchmarks, and the reproduction of the paper. The library never imports them."""
