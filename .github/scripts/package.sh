#!/usr/bin/env bash
# Makes the files of a release from binaries that are built already.
#   package.sh cli FOLDER BINARY TARGET   eks-access-auditor-TARGET.tar.gz
#   package.sh lambda FOLDER BINARY       the Lambda zip, and a bundle that deploys it
#   package.sh checksums FOLDER           SHA256SUMS, of everything else in the folder
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
name=eks-access-auditor

fail() {
  echo "package: $*" >&2
  exit 1
}

(($# >= 2)) || fail "the top of this script has its usage."
mkdir -p "$2"
out=$(cd "$2" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

case $1:$# in
  cli:4)
    install -m 755 "$3" "$work/$name"
    cp "$root/LICENSE" "$work"
    tar -C "$work" -czf "$out/$name-$4.tar.gz" "$name" LICENSE
    ;;
  lambda:3)
    bundle=$work/$name-deploy
    mkdir "$bundle"
    install -m 755 "$3" "$work/bootstrap"
    (cd "$work" && zip -q -X "$bundle/$name-lambda.zip" bootstrap)
    cp "$bundle/$name-lambda.zip" "$out"
    # Each function's code is the zip, and its Metadata no longer asks for a build.
    sed -e "s|^      CodeUri: \.\$|      CodeUri: $name-lambda.zip|" \
      -e '/^  [A-Za-z]*Function:$/,/^    Properties:$/{/^    Metadata:$/d;/^      /d;}' \
      "$root/template.yaml" >"$bundle/template.yaml"
    grep -q "CodeUri: $name-lambda.zip" "$bundle/template.yaml" || fail "template.yaml has no \`CodeUri: .\`."
    tar -C "$root" --exclude '.terraform*' --exclude tests --exclude generate.py --exclude __pycache__ \
      -cf - infra LICENSE | tar -C "$bundle" -xf -
    tar -C "$work" -czf "$out/$name-deploy.tar.gz" "$name-deploy"
    ;;
  checksums:2)
    (cd "$out" && shasum -a 256 -- "$name"-*) >"$work/sums"
    mv "$work/sums" "$out/SHA256SUMS"
    ;;
  *) fail "the top of this script has its usage." ;;
esac
