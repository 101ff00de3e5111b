//! Proportions with confidence intervals, and an exact test for paired outcomes.

use std::fmt;
use std::iter::Sum;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The normal quantile for a two-sided 95% interval.
const Z_95: f64 = 1.959_963_984_540_054;

/// `count` successes in `total` trials.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Proportion {
    pub count: u32,
    #[serde(rename = "of")]
    pub total: u32,
}

impl Proportion {
    pub fn to_fraction(self) -> Option<f64> {
        (self.total > 0).then(|| f64::from(self.count) / f64::from(self.total))
    }

    /// Returns Wilson's 95% score interval, which remains valid when `count` is 0 or `total`.
    pub fn compute_wilson_interval(self) -> (f64, f64) {
        let Some(p) = self.to_fraction() else { return (0.0, 1.0) };
        let (n, z2) = (f64::from(self.total), Z_95 * Z_95);
        let (centre, margin) = (p + z2 / (2.0 * n), Z_95 * (p * (1.0 - p) / n + z2 / (4.0 * n * n)).sqrt());
        let scale_bound = |bound: f64| (bound / (1.0 + z2 / n)).clamp(0.0, 1.0);
        (scale_bound(centre - margin), scale_bound(centre + margin))
    }

    /// Returns an unbiased estimate of the probability that `k` trials all succeed: C(count, k) / C(total, k).
    pub fn estimate_pass_k(self, k: u32) -> Option<f64> {
        let factors = (0..k).map(|index| f64::from(self.count.saturating_sub(index)) / f64::from(self.total - index));
        (k <= self.total).then(|| factors.product())
    }
}

/// Returns the exact two-sided p-value of `wins` against `losses`, under the null hypothesis that both are
/// equally likely. On discordant pairs, this is McNemar's exact test.
pub fn compute_sign_test_p_value(wins: u32, losses: u32) -> f64 {
    let n = f64::from(wins + losses);
    // Compute each term as a logarithm, since 2^-n underflows.
    let (mut log_term, mut tail) = (-n * std::f64::consts::LN_2, 0.0);
    for k in (0..=wins.min(losses)).map(f64::from) {
        tail += log_term.exp();
        log_term += ((n - k) / (k + 1.0)).ln();
    }
    (2.0 * tail).min(1.0)
}

/// Applies Holm's correction, which limits the family-wise error rate over all scenarios to that of one test.
pub(super) fn adjust_p_values(p_values: &[f64]) -> Vec<f64> {
    let mut order: Vec<_> = (0..p_values.len()).collect();
    order.sort_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
    let (mut adjusted, mut running_max) = (p_values.to_vec(), 0.0_f64);
    for (rank, &index) in order.iter().enumerate() {
        running_max = running_max.max(p_values[index] * (p_values.len() - rank) as f64).min(1.0);
        adjusted[index] = running_max;
    }
    adjusted
}

/// Formats `fraction` as an integer percentage, which is 0% or 100% only if that is exact.
pub(super) fn format_percent(fraction: f64) -> String {
    let is_extreme = !(1e-9..=1.0 - 1e-9).contains(&fraction);
    format!("{:.0}%", if is_extreme { fraction * 100.0 } else { (fraction * 100.0).clamp(1.0, 99.0) })
}

impl FromIterator<bool> for Proportion {
    fn from_iter<I: IntoIterator<Item = bool>>(trials: I) -> Self {
        trials.into_iter().map(|success| Self { count: success.into(), total: 1 }).sum()
    }
}

impl Sum for Proportion {
    fn sum<I: Iterator<Item = Self>>(proportions: I) -> Self {
        let add =
            |a: Self, b: Self| Self { count: a.count.saturating_add(b.count), total: a.total.saturating_add(b.total) };
        proportions.fold(Self::default(), add)
    }
}

impl fmt::Display for Proportion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}/{}", self.count, self.total))
    }
}
