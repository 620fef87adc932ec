//! What a node's description says: the host, the device in it, or the switch's own name.

use ibfab_wire::NodeType;

use crate::Node;

/// Words in the descriptions that devices have until somebody sets one.
const FACTORY_WORDS: [&str; 8] = [
    "ConnectX",
    "ConnectIB",
    "InfiniHost",
    "BlueField",
    "Mellanox",
    "QLogic",
    "Voltaire",
    "Quantum",
];

/// How drivers, udev and plans begin the name of an adapter. A number follows.
const DEVICE_PREFIXES: [&str; 15] = [
    "mlx5_bond_",
    "mlx5_ib",
    "rdma",
    "mlx5_",
    "mlx4_",
    "mthca",
    "hfi1_",
    "qib",
    "hca-",
    "hca_",
    "hca",
    "ibp",
    "ibs",
    "ibo",
    "nic",
];

const GATEWAY_WORDS: [&str; 5] = ["gateway", "gw", "bridge", "bridgex", "skyway"];

impl<'a> Node<'a> {
    /// The host that an adapter is in: the first word of its description, without a domain.
    ///
    /// It is `None` for a switch, a gateway and an aggregation node, and for an adapter that has
    /// the factory's description or only a device's name, such as `HCA-1`.
    pub fn host_name(self) -> Option<&'a str> {
        self.host_and_device().map(|(host, _)| without_domain(host))
    }

    /// What a [named host](Self::host_name) calls this adapter, such as `mlx5_0`.
    pub fn device_name(self) -> Option<&'a str> {
        self.host_and_device().map(|(_, device)| device).filter(|device| !device.is_empty())
    }

    /// The description without what a managed switch puts around its name:
    /// `MF0;leaf1:MQM9700/U1` gives `leaf1`. The chips of a director keep their whole description.
    pub fn short_name(self) -> &'a str {
        let description = self.description().trim();
        let managed = description.strip_prefix("MF0;").and_then(|rest| rest.rsplit_once(':'));
        match managed {
            Some((name, model)) if model.matches('/').count() <= 1 => name,
            _ => description,
        }
    }

    /// Whether the node has no description, or still the one that its maker gave it.
    pub fn has_factory_name(self) -> bool {
        is_factory_name(self.description())
    }

    /// Whether this is a router, or an adapter of an appliance that leads to another network.
    pub fn is_gateway(self) -> bool {
        let words = || self.description().split_whitespace();
        let is_marked = |word: &str| GATEWAY_WORDS.iter().any(|it| it.eq_ignore_ascii_case(word));
        // A server may well be called `gateway`, and then the name of its device follows.
        let is_appliance = self.description().starts_with("MF0;")
            || (words().any(is_marked) && !words().nth(1).is_some_and(is_device_name));
        self.node_type() == NodeType::Router || (!self.is_switch() && is_appliance)
    }

    pub(super) fn host_and_device(self) -> Option<(&'a str, &'a str)> {
        let is_adapter = self.is_real_host() && !self.is_gateway();
        host_and_device(self.description()).filter(|_| is_adapter)
    }
}

fn is_factory_name(description: &str) -> bool {
    description.trim().is_empty() || FACTORY_WORDS.iter().any(|word| description.contains(word))
}

/// The host's name with its domain, and the device's, which may be empty.
pub(crate) fn host_and_device(description: &str) -> Option<(&str, &str)> {
    let description = description.trim();
    let (first, second) = (description.split_once(char::is_whitespace))
        .or_else(|| split_joined(description))
        .map_or((description, ""), |(first, second)| (first, second.trim_start()));
    let is_reversed = is_device_name(first) && !is_device_name(second);
    let (host, device) = if is_reversed { (second, first) } else { (first, second) };
    let is_name = host.starts_with(|first: char| first.is_ascii_alphanumeric())
        && host.chars().all(|next| next.is_ascii_alphanumeric() || matches!(next, '-' | '_' | '.'));
    (is_name && without_domain(host) != "localhost" && !is_factory_name(description))
        .then_some((host, device))
}

/// An IP address has no domain.
pub(super) fn without_domain(host: &str) -> &str {
    match host.split_once('.') {
        Some((name, _)) if host.parse::<std::net::Ipv4Addr>().is_err() => name,
        _ => host,
    }
}

/// Node name maps often join the two: `node1-mlx5_0` or `node1:hca0`.
fn split_joined(word: &str) -> Option<(&str, &str)> {
    let mut joints = word.rmatch_indices([':', '/', '-', '_']).take(2);
    let (at, _) = joints.find(|&(at, _)| is_device_name(&word[at + 1..]))?;
    Some((&word[..at], &word[at + 1..]))
}

/// Whether the word is such as `mlx5_0`, `HCA-1` or `ibp12s0`.
pub(crate) fn is_device_name(word: &str) -> bool {
    is_interface_name(word)
        || DEVICE_PREFIXES.iter().any(|prefix| {
            let Some((start, rest)) = word.split_at_checked(prefix.len()) else { return false };
            // After `ib` comes a PCI address, which has letters in it.
            let fits =
                |c: char| c.is_ascii_digit() || (prefix.starts_with("ib") && "psfd".contains(c));
            start.eq_ignore_ascii_case(prefix)
                && rest.starts_with(|c: char| c.is_ascii_digit())
                && rest.chars().all(fits)
        })
}

/// `ib0` to `ib9`. A switch's name, or a label of its port, may look the same.
pub(crate) fn is_interface_name(word: &str) -> bool {
    matches!(word.as_bytes(), [b'i', b'b', b'0'..=b'9'])
}

/// What the names of one kind of server share: `gpu-a12` and `GPU-a7` both give `gpu-a`.
pub(super) fn stem(name: &str) -> String {
    name.chars().filter(|c| !c.is_ascii_digit()).map(|c| c.to_ascii_lowercase()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_and_devices_are_told_apart() {
        for (description, expected) in [
            ("gpu1.example.org  mlx5_10", Some(("gpu1.example.org", "mlx5_10"))),
            ("gpu1-ib0", Some(("gpu1", "ib0"))),
            ("mlx5_bond_0 gpu1", Some(("gpu1", "mlx5_bond_0"))),
            ("gpu1", Some(("gpu1", ""))),
            ("rack-1-mlx5_0", Some(("rack-1", "mlx5_0"))),
            ("gpu1:HCA-2", Some(("gpu1", "HCA-2"))),
            ("hca1 mlx5_0", Some(("hca1", "mlx5_0"))),
            (" HCA-1", None),
            ("mlx5_0", None),
            ("ibp12s0f1", None),
            ("localhost.localdomain HCA-1", None),
            ("(none) HCA-1", None),
            ("MT4129 ConnectX7   Mellanox Technologies", None),
            ("", None),
        ] {
            assert_eq!(host_and_device(description), expected, "{description:?}");
        }
    }
}
