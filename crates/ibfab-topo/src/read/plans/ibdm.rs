//! The topology files of ibdm, which `ibdiagnet` and `ibtopodiff` check a fabric against.
//!
//! ```text
//! MQM9700 leaf1 CFG: main=4x
//!    P1 -4x-100G-> HCA_8 gpu1 mlx5_0/P1
//!    P33 -> MQM9700 spine1 P1
//! ```

use ibfab_wire::{LinkRate, LinkSpeed, LinkWidth};

use super::kinds::Kind;
use super::wiring::{End, Wiring};
use super::{FIRST_LINES, refusal};
use crate::read::{ReadError, excerpt};

/// How the types of adapters begin, in ibdm's own library and in what `ibdiagnet` writes.
const ADAPTER_TYPES: [&str; 10] =
    ["hca", "mt23", "mt25", "mt26", "mt41", "cougar", "lion", "cheetah", "eagle", "connectx"];
const SWITCH_TYPES: [&str; 10] =
    ["mqm", "qm", "msb", "msx", "mts", "is4", "q3", "buffalo", "reindeer", "shark"];

/// A cable's line: the port, what is in the arrow, and the far end's type, name and port.
fn cable(line: &str) -> Option<(&str, &str, [&str; 3])> {
    let (near, far) = line.split_once('>')?;
    let near = near.strip_suffix('-')?.trim_start();
    let (port, arrow) =
        near.split_once(char::is_whitespace).or(near.split_once('-')).unwrap_or((near, ""));
    let mut words = far.split_whitespace();
    let far = [words.next()?, words.next()?, words.next()?];
    let is_arrow = arrow.trim().is_empty() || !arrow.trim().contains(char::is_whitespace);
    (is_arrow && !port.is_empty() && words.next().is_none()).then_some((
        port,
        arrow.trim().trim_matches('-'),
        far,
    ))
}

/// A system's line: its type and name.
fn system(line: &str) -> Option<[&str; 2]> {
    let mut words = line.split_whitespace();
    let system = [words.next()?, words.next()?];
    (!line.contains('>') && words.next().is_none_or(|it| it.to_uppercase().starts_with("CFG")))
        .then_some(system)
}

fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> + Clone {
    let lines =
        ibfab_text::lines(text).map(|line| line.split('#').next().unwrap_or_default().trim());
    (1..).zip(lines).filter(|(_, line)| !line.is_empty())
}

pub(super) fn recognises(text: &str) -> bool {
    // A generator's comments may fill the first pages.
    let lines = lines(text).map(|(_, line)| line).take(FIRST_LINES);
    let is_plain = |line: &str| !line.contains(['"', '{', '[', ';']);
    let mut pairs = lines.clone().zip(lines.skip(1));
    pairs.any(|(one, next)| system(one).is_some() && cable(next).is_some() && is_plain(next))
}

pub(super) fn read(text: &str) -> Result<Wiring, ReadError> {
    let (mut wiring, mut current) = (Wiring::default(), None::<[&str; 2]>);
    for (line, text) in lines(text) {
        match (cable(text), current) {
            (Some((port, arrow, [far_type, far_name, far_port])), Some([near_type, near_name])) => {
                let ends = [end(near_type, near_name, port), end(far_type, far_name, far_port)];
                wiring.add(line, ends, &rate(arrow).map_or(String::new(), |it| it.to_string()))?;
            }
            _ => {
                // Passing over a system's line would give its cables to the system before it.
                let reason = "expected `TYPE NAME`, or under that `PORT -> TYPE NAME PORT`, not";
                let bad = || refusal(line, format!("{reason} {}", excerpt(text)));
                current = Some(system(text).ok_or_else(bad)?);
            }
        }
    }
    Ok(wiring)
}

fn end(system_type: &str, name: &str, port: &str) -> End {
    let system_type = system_type.to_ascii_lowercase();
    let is_of = |types: &[&str]| types.iter().any(|start| system_type.starts_with(start));
    let kind = is_of(&ADAPTER_TYPES)
        .then_some(Kind::Host)
        .or(is_of(&SWITCH_TYPES).then_some(Kind::Switch));
    End { name: name.to_owned(), port: port.to_owned(), kind, ..End::default() }
}

/// `4x-25G` gives the lanes and the speed of each. One alone gives no rate.
fn rate(arrow: &str) -> Option<LinkRate> {
    let (width, speed) = arrow.split_once('-')?;
    let width = LinkWidth::from_lanes(width.strip_suffix(['x', 'X'])?.parse().ok()?)?;
    let by_gbps = || {
        let gbps: f64 = speed.trim_end_matches(['g', 'G']).parse().ok()?;
        let lane_mbps = |speed| f64::from(LinkRate::new(LinkWidth::X1, speed).nominal_mbps());
        LinkSpeed::ALL.iter().copied().find(|&speed| lane_mbps(speed) == gbps * 1000.0)
    };
    Some(LinkRate::new(width, speed.parse().ok().or_else(by_gbps)?))
}
