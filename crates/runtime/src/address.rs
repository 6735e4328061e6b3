//! Which URLs and addresses an import may connect to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use reqwest::Url;
use stowage_protocol::{Code, Problem};

/// Says whether an address may be connected to. The functions use [`is_public`].
pub type Rule = fn(IpAddr) -> bool;

/// IANA's special-purpose blocks, with multicast and the reserved rest.
const SPECIAL_V4: [(Ipv4Addr, u32); 14] = [
    (Ipv4Addr::new(0, 0, 0, 0), 8),
    (Ipv4Addr::new(10, 0, 0, 0), 8),
    (Ipv4Addr::new(100, 64, 0, 0), 10),
    (Ipv4Addr::new(127, 0, 0, 0), 8),
    (Ipv4Addr::new(169, 254, 0, 0), 16),
    (Ipv4Addr::new(172, 16, 0, 0), 12),
    (Ipv4Addr::new(192, 0, 0, 0), 24),
    (Ipv4Addr::new(192, 0, 2, 0), 24),
    (Ipv4Addr::new(192, 88, 99, 0), 24),
    (Ipv4Addr::new(192, 168, 0, 0), 16),
    (Ipv4Addr::new(198, 18, 0, 0), 15),
    (Ipv4Addr::new(198, 51, 100, 0), 24),
    (Ipv4Addr::new(203, 0, 113, 0), 24),
    (Ipv4Addr::new(224, 0, 0, 0), 3),
];

/// Whether an address is one of the open internet's. One that wraps an IPv4 address is judged by that.
pub fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => is_public_v4(address.to_bits()),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(bits: u32) -> bool {
    !SPECIAL_V4.iter().any(|(block, prefix)| (bits ^ block.to_bits()).leading_zeros() >= *prefix)
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    match address.segments() {
        // IPv4-mapped, NAT64 and 6to4.
        [0, 0, 0, 0, 0, 0xffff, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            is_public_v4(u32::from(high) << 16 | u32::from(low))
        }
        // Protocol assignments such as Teredo, and the blocks for documentation.
        [0x2001, ..0x200 | 0xdb8, ..] | [0x3fff, ..0x1000, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

/// Judges what the URL itself tells. A host's name passes: its addresses are judged when it is connected to.
pub fn check_url(url: &Url, rule: Rule) -> Result<(), Problem> {
    if url.scheme() != "https" {
        return Err(Code::SourceNotAllowed.because("only HTTPS is allowed"));
    }
    // Parsing has turned every other spelling of an address, such as 0x7f.1, into the usual one.
    match url.host_str().unwrap_or_default().trim_matches(['[', ']']).parse() {
        Ok(address) if !rule(address) => Err(not_public()),
        _ => Ok(()),
    }
}

/// Does not give the address, which would tell what a private name stands for.
pub fn not_public() -> Problem {
    Code::SourceNotAllowed.because("the host has no public address")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_all(addresses: &str, expected: bool) {
        for address in addresses.split_whitespace() {
            assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
        }
    }

    #[test]
    fn special_ipv4_blocks_are_refused_to_their_edges() {
        assert_all("0.0.0.0 0.255.255.255 10.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1", false);
        assert_all("127.255.255.255 169.254.0.0 169.254.255.255 172.16.0.0 172.31.255.255 192.0.0.8 192.0.2.1", false);
        assert_all("192.88.99.1 192.168.0.0 192.168.255.255 198.18.0.0 198.19.255.255 198.51.100.1", false);
        assert_all("203.0.113.1 224.0.0.0 240.0.0.1 255.255.255.255", false);
        assert_all("1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0", true);
        assert_all("169.253.255.255 169.255.0.0 172.15.255.255 172.32.0.0 192.0.1.0 192.169.0.0", true);
        assert_all("198.17.255.255 198.20.0.0 223.255.255.255", true);
    }

    #[test]
    fn only_global_unicast_ipv6_is_public() {
        assert_all(":: ::1 100::1 fc00::1 fdff::1 fe80::1 fec0::1 ff02::1 5f00::1 64:ff9b:1::b00:1", false);
        assert_all("2001::1 2001:1ff::1 2001:db8::1 3fff:fff::1", false);
        assert_all("2001:200::1 2600::1 2a00::1", true);
    }

    #[test]
    fn a_wrapped_ipv4_address_is_judged_as_itself() {
        assert_all("::ffff:127.0.0.1 ::ffff:10.0.0.1 64:ff9b::169.254.0.1 2002:c0a8:1::1 ::127.0.0.1", false);
        assert_all("::ffff:0:10.0.0.1", false);
        assert_all("::ffff:11.0.0.1 64:ff9b::11.0.0.1 2002:b00:1::1", true);
    }

    #[test]
    fn a_url_must_be_https_and_spell_no_private_address() {
        let passes = |url: &str| check_url(&url.parse().unwrap(), is_public).is_ok();
        for host in ["127.0.0.1", "2130706433", "0x7f.1", "0177.0.0.1", "127.0.0.1.", "[::1]", "[::ffff:7f00:1]"] {
            assert!(!passes(&format!("https://example.com@{host}:8443/a")), "{host}");
        }
        assert!(!passes("http://example.com/a") && !passes("file:///a") && !passes("ftp://example.com/a"));
        assert!(passes("HTTPS://example.com/a?b") && passes("https://11.0.0.1/") && passes("https://[2600::1]/"));
    }
}
