#!/usr/bin/env bash
# The first step of action.yml: puts a release's CLI on the PATH, once its checksum is verified.
set -euo pipefail

fail() {
  echo "::error::$*"
  exit 1
}

case $(uname -sm) in
  'Linux x86_64') target=x86_64-unknown-linux-musl ;;
  'Linux aarch64') target=aarch64-unknown-linux-musl ;;
  'Darwin x86_64') target=x86_64-apple-darwin ;;
  'Darwin arm64') target=aarch64-apple-darwin ;;
  *) fail "There is no build for $(uname -sm). Use a Linux or macOS runner." ;;
esac
own_version=$(sed -n 's/^version = "\(.*\)"$/v\1/p' "$GITHUB_ACTION_PATH/Cargo.toml")
url=${DOWNLOAD_URL:-$GITHUB_SERVER_URL/$ACTION_REPOSITORY/releases/download/${VERSION:-$own_version}}
archive=eks-access-auditor-$target.tar.gz

cd "$(mktemp -d "$RUNNER_TEMP/eks-access-auditor.XXXXXX")"
for file in "$archive" SHA256SUMS; do
  curl --fail --silent --show-error --location --retry 3 --proto '=https,file' --output "$file" "$url/$file" ||
    fail "Cannot download $file. Check the inputs version and download-url."
done
grep -qxF "$(shasum -a 256 "$archive")" SHA256SUMS || fail "$archive does not match SHA256SUMS, so it was not run."
mkdir bin
tar -C bin -xzf "$archive" eks-access-auditor
echo "$PWD/bin" >>"$GITHUB_PATH"
