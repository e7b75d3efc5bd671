mod accumulators;
mod densities;
mod inference;
mod quantiles;

use statrs::distribution::{ContinuousCDF, Normal};

use super::testing::{layout_for, summarise};
use super::{Real, Requests, Summary};

fn summary_of<T: Real>(columns: &[Vec<T>], requests: &Requests) -> Summary {
    summarise(&layout_for(columns, requests), columns, 0..columns[0].len())
}

fn probit(p: f64) -> f64 {
    Normal::standard().inverse_cdf(p)
}
