#!/usr/bin/env bash
# Usage: packaging/build.sh deb|rpm
# Builds a package in target/packages. It needs dpkg-deb or rpmbuild. IBFAB names a binary that is built already.
set -euo pipefail
cd "$(dirname "$0")/.."
format=${1:-}
[[ $format == deb || $format == rpm ]] || { echo "usage: $0 deb|rpm" >&2; exit 2; }
umask 022

if [[ -z ${IBFAB:-} ]]; then
  cargo build --release --locked --package ibfab-cli --target-dir target
  IBFAB=target/release/ibfab
fi
version=$("$IBFAB" --version | cut -d' ' -f2)
out=$PWD/target/packages
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/root
share=$root/usr/share
mkdir -p "$out"

save() { install -D -m 644 /dev/stdin "$1"; }
install -D --strip "$IBFAB" "$root/usr/bin/ibfab"
save "$root/usr/lib/systemd/system/ibfab-sm@.service" < packaging/ibfab-sm@.service
"$IBFAB" completions bash | save "$share/bash-completion/completions/ibfab"
"$IBFAB" completions fish | save "$share/fish/vendor_completions.d/ibfab.fish"
"$IBFAB" man --out "$share/man/man1"
gzip -9n "$share"/man/man1/*
for file in packaging/monitoring/*; do
  save "$share/ibfab/monitoring/${file##*/}" < "$file"
done
save "$share/doc/ibfab/copyright" < LICENSE
cp -r README.md ARCHITECTURE.md CHANGELOG.md CONTRIBUTING.md docs "$share/doc/ibfab"

if [[ $format == deb ]]; then
  "$IBFAB" completions zsh | save "$share/zsh/vendor-completions/_ibfab"
  glibc=$(getconf GNU_LIBC_VERSION | cut -d' ' -f2)
  sed -e "s/@VERSION@/$version/; s/@ARCHITECTURE@/$(dpkg --print-architecture)/; s/@GLIBC@/$glibc/" \
    packaging/debian-control | save "$root/DEBIAN/control"
  dpkg-deb --root-owner-group -Zgzip --build "$root" "$out"
else
  "$IBFAB" completions zsh | save "$share/zsh/site-functions/_ibfab"
  rpmbuild --quiet -bb packaging/ibfab.spec --define "ibfab_version $version" --define "staged $root" \
    --define "_topdir $work" --define "_rpmdir $out"
  echo "the package is in $out"
fi
