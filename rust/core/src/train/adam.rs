//! Adam (Kingma and Ba 2015), for losses that are seen a batch of rows at a time.

pub struct Adam {
    /// How much of the mean squared gradient each step renews.
    renewal: f64,
    /// Added to the size of each gradient: this share of their mean size, and this constant.
    damping: (f64, f64),
    steps: i32,
    mean: Vec<f64>,
    square: Vec<f64>,
}

impl Adam {
    pub fn new(parameters: usize, renewal: f64, damping: (f64, f64)) -> Self {
        let zeros = vec![0.0; parameters];
        Self { renewal, damping, steps: 0, mean: zeros.clone(), square: zeros }
    }

    pub fn step(&mut self, parameters: &mut [f64], gradient: &[f64], rate: f64) {
        self.steps += 1;
        for ((mean, square), slope) in self.mean.iter_mut().zip(&mut self.square).zip(gradient) {
            *mean += 0.1 * (slope - *mean);
            *square += self.renewal * (slope * slope - *square);
        }
        let seen = 1.0 - (1.0 - self.renewal).powi(self.steps);
        let sizes: Vec<f64> = self.square.iter().map(|square| (square / seen).sqrt()).collect();
        let floor =
            self.damping.0 * sizes.iter().sum::<f64>() / sizes.len() as f64 + self.damping.1;
        for ((parameter, mean), size) in parameters.iter_mut().zip(&self.mean).zip(sizes) {
            *parameter -= rate * mean / (size + floor);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_bottom_of_a_badly_scaled_bowl() {
        let (mut adam, mut here) = (Adam::new(2, 0.01, (0.0, 1e-9)), [0.0, 0.0]);
        for step in 0..2000 {
            let gradient = [1e4 * (here[0] - 1.0), 1e-2 * (here[1] + 2.0)];
            adam.step(&mut here, &gradient, 0.05 * (1.0 - f64::from(step) / 2000.0));
        }
        assert!((here[0] - 1.0).abs() < 1e-3 && (here[1] + 2.0).abs() < 1e-3, "{here:?}");
    }
}
