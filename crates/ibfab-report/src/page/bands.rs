//! Splits the values of a fabric's cables into bands, each with one colour, so that colours tell
//! the cables apart.

/// Ranges of values, each with one of a few colours.
pub(super) struct Bands<'a, Colour> {
    /// The least value of each, rising.
    starts: Vec<u64>,
    colours: &'a [Colour],
}

/// How values are told apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Spacing {
    /// By their difference. A large cluster of close values is split too.
    Linear,
    /// By their ratio. A cluster of close values stays one band, since only the outliers matter.
    Logarithmic,
}

impl<'a, Colour: Copy> Bands<'a, Colour> {
    /// Cuts bands in two until there is one for each colour. Cutting where values are most spread
    /// out sets outliers apart, and cutting the fullest band tells the rest apart.
    pub(super) fn new(
        values: impl Iterator<Item = u64>,
        colours: &'a [Colour],
        spacing: Spacing,
    ) -> Self {
        let mut values: Vec<_> = values.collect();
        values.sort_unstable();
        let mut bands = vec![&values[..]];
        for turn in 0..colours.len() - 1 {
            let splits_largest = spacing == Spacing::Linear && turn % 3 > 0;
            let is_crowd = |band: &[u64]| splits_largest && 4 * band.len() > values.len();
            let mixed =
                || bands.iter().copied().enumerate().filter(|(_, it)| it.first() != it.last());
            let crowded =
                mixed().filter(|(_, band)| is_crowd(band)).max_by_key(|(_, band)| band.len());
            let widest = || {
                let cuts = mixed().filter_map(|(at, band)| Some((at, best_cut(band, spacing)?)));
                cuts.max_by(|(_, a), (_, b)| a.1.total_cmp(&b.1)).map(|(at, (cut, _))| (at, cut))
            };
            let Some((at, cut)) = crowded.map(|(at, band)| (at, middle_cut(band))).or_else(widest)
            else {
                break;
            };
            let (low, high) = bands[at].split_at(cut);
            bands.splice(at..=at, [low, high]);
        }
        Self { starts: bands.iter().filter_map(|band| band.first().copied()).collect(), colours }
    }

    /// The colour of a value. If there are fewer bands than colours, the bands are spread evenly
    /// over them.
    pub(super) fn colour(&self, value: u64) -> Colour {
        let band = self.starts.partition_point(|&start| start <= value).saturating_sub(1);
        self.colours[(2 * band + 1) * self.colours.len() / (2 * self.starts.len().max(1))]
    }
}

/// Past the median, but before the highest value.
fn middle_cut(band: &[u64]) -> usize {
    band.partition_point(|&it| it <= band[band.len() / 2] && it < band[band.len() - 1])
}

/// The cut that most lowers the sum of squared distances from each side's mean, and by how much.
/// A value counts once, or the one busiest cable would vanish among thousands.
fn best_cut(band: &[u64], spacing: Spacing) -> Option<(usize, f64)> {
    let measure = |run: &[u64]| match spacing {
        Spacing::Linear => run[0] as f64,
        Spacing::Logarithmic => (run[0] as f64).ln(),
    };
    let runs: Vec<_> = band.chunk_by(u64::eq).collect();
    let total: f64 = runs.iter().map(|run| measure(run)).sum();
    let (mut cut, mut sum) = (0, 0.0);
    let cuts = (1..runs.len()).map(|count| {
        (cut, sum) = (cut + runs[count - 1].len(), sum + measure(runs[count - 1]));
        let (low, high) = (count as f64, (runs.len() - count) as f64);
        (cut, low * high / (low + high) * ((total - sum) / high - sum / low).powi(2))
    });
    cuts.max_by(|a, b| a.1.total_cmp(&b.1))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn colours(values: &[u64]) -> Vec<u8> {
        let bands = Bands::new(values.iter().copied(), &[0, 1, 2, 3], Spacing::Linear);
        values.iter().map(|&it| bands.colour(it)).collect()
    }

    #[test]
    fn close_values_are_told_apart_and_an_outlier_stands_alone() {
        assert_eq!(colours(&[512, 512, 513]), [1, 1, 3]);
        assert_eq!(colours(&[500, 510, 520, 530, 540, 550, 9000]), [0, 0, 0, 1, 2, 2, 3]);
        assert_eq!(colours(&[u64::MAX - 1, u64::MAX]), [1, 3]);
        assert_eq!(colours(&[7]), [2]);
    }

    #[test]
    fn old_errors_everywhere_do_not_hide_the_few_with_far_more() {
        let values = (400..3000).step_by(10).chain([90_000, 1_500_000, u64::MAX]);
        let bands = Bands::new(values, &[0, 1, 2, 3], Spacing::Logarithmic);
        assert_eq!([2990, 90_000, u64::MAX].map(|it| bands.colour(it)), [1, 2, 3]);
    }

    #[test]
    fn a_crowd_of_close_values_beside_a_long_tail_gets_several_shades() {
        let values: Vec<_> =
            (0..2000).step_by(20).chain((0..1000).map(|it| 2000 + it % 10)).collect();
        let colours = colours(&values);
        assert!(colours.chunk_by(u8::eq).all(|run| run.len() < 100) && colours[100] < colours[109]);
    }
}
