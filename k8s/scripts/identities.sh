#!/usr/bin/env bash
# Prints the secret mesh-authority with a new CA, and the secrets NAME-identity that it has signed.
# Pipe them to `kubectl apply`.
# Usage: identities.sh [COMMAND THAT RUNS LOYALTY...]
set -euo pipefail

directory=$(mktemp -d)
trap 'rm -rf "$directory"' EXIT
"${@:-loyalty}" certs "$directory/identities" --authority "$directory/authority" >/dev/null

# print_secret NAME DIRECTORY
print_secret() {
    echo ---
    kubectl create secret generic "$1" --type kubernetes.io/tls --from-file "$2" --dry-run=client --output yaml
}

print_secret mesh-authority "$directory/authority"
for identity in "$directory"/identities/*/; do
    print_secret "$(basename "$identity")-identity" "$identity"
done
