//! Whether a difference equation is stable.

/// How far outside the unit circle a pole may seem to lie. It lets integrators and undamped
/// resonators pass although their coefficients are rounded.
const MARGIN: f64 = 1e-9;

/// The radius of the outermost pole of `1 / (a[0] + a[1]/z + …)`, if that is unstable: if a pole
/// lies outside the unit circle, or several lie at one point of it. `a[0]` is not zero.
pub fn instability(denominator: &[f64]) -> Option<f64> {
    let mut inside = 1.0 + MARGIN;
    if all_within(denominator, inside) {
        return None;
    }
    // Cauchy's bound.
    let mut outside = 2.0 + denominator.iter().map(|a| (a / denominator[0]).abs()).sum::<f64>();
    for _ in 0..64 {
        let middle = (inside * outside).sqrt();
        *if all_within(denominator, middle) { &mut outside } else { &mut inside } = middle;
    }
    Some(outside)
}

/// The Schur-Cohn test, which lowers the degree by one in each step.
fn all_within(denominator: &[f64], radius: f64) -> bool {
    let scaled = denominator.iter().zip(0..).map(|(a, power)| a / radius.powi(power));
    let mut a: Vec<f64> = scaled.collect();
    while let [first, .., last] = a[..] {
        let reflection = last / first;
        if reflection.is_nan() || reflection.abs() >= 1.0 - 4.0 * f64::EPSILON {
            return false;
        }
        let mirrored = a[1..].iter().rev();
        a = a.iter().zip(mirrored).map(|(a, b)| (-reflection).mul_add(*b, *a) / first).collect();
    }
    true
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn one_pole_may_lie_on_the_circle_but_not_two_together() {
        for marginal in [&[1.0][..], &[2.0, -2.0], &[1.0, -1.2, 1.0], &[1.0, -1.999, 0.999]] {
            assert_eq!(instability(marginal), None, "{marginal:?}");
        }
        assert!(instability(&[1.0, -2.0, 1.0]).is_some_and(|radius| radius < 1.0001));
    }

    proptest! {
        #![proptest_config(tactum_testkit::seeded(300))]
        #[test]
        fn the_radius_is_that_of_the_poles_put_in(
            radius in prop_oneof![0.1..0.999_f64, 1.001..3.0_f64],
            angle in 0.1..3.0_f64,
            real in -0.9..0.9_f64,
        ) {
            let (sum, product): (f64, f64) = (2.0 * radius * angle.cos(), radius * radius);
            let found = instability(&[1.0, -sum - real, product + sum * real, -product * real]);
            prop_assert_eq!(found.is_some(), radius > 1.0);
            prop_assert!(found.is_none_or(|found| (found - radius).abs() < 1e-6));
        }
    }
}
