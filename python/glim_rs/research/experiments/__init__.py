"""The reproduction of Lv et al. (2025), behind `glim-rs reproduce`. It is no stable interface.

`plan` lists the jobs, each one call of a measuring function that returns a plain dict with its own
control. `runner` stores them as they finish, `findings` turns them into tables and verdicts, and
`output` and `figures` only show those. `reproduction` joins these steps for the command.
"""
