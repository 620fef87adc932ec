//! Properties that every layout of this crate has.

use std::format;
use std::string::ToString;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::Layout;

/// `layout!` implements this.
pub(crate) trait Accessors: Layout {
    /// For each field: reads it from one layout with its getter, and writes it with its setter.
    const COPIERS: &[fn(&Self, &mut Self)];
}

pub(crate) fn check<L: Accessors>() {
    let config = Config {
        cases: 32,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..<_>::default()
    };
    let bytes = || vec(any::<u8>(), size_of::<L>());
    let outcome = TestRunner::new(config).run(&(bytes(), bytes()), |(source, background)| {
        prop_assert!(L::view(&source[1..]).is_err());
        let (from, untouched) = (L::view(&source)?, L::view(&background)?);
        prop_assert_eq!(from.as_ref(), &source[..]);
        let printed = format!("{from:?}");
        prop_assert!(printed.starts_with(L::NAME));

        for (field, copy) in L::FIELDS.iter().zip(L::COPIERS) {
            let mut written = *untouched;
            copy(from, &mut written);
            let [before, after] = [from, &written].map(|it| field.value(it.as_ref()).to_string());
            prop_assert_eq!(&before, &after, "{} reads back", field.name());

            // The field's bits come over, and no others change. Any bit makes a wide flag true.
            let mut expected = background.clone();
            let is_flag = matches!(&*before, "true" | "false");
            field.copy(if is_flag { written.as_ref() } else { &source }, &mut expected);
            prop_assert_eq!(written.as_ref(), &expected[..], "the bits of {}", field.name());
        }
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{}: {failure}", L::NAME));
}
