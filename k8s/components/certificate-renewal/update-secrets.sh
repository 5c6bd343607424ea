#!/bin/sh
# Replaces the data of each secret NAME-identity with the files in CERTIFICATE_DIRECTORY/NAME.
# Usage: update-secrets.sh CERTIFICATE_DIRECTORY SERVICE_ACCOUNT_DIRECTORY API_SERVER_URL
set -eu
certificate_directory=$1 account_directory=$2
secrets_url=$3/api/v1/namespaces/$(cat "$account_directory/namespace")/secrets

encode_file() {
    encoded=$(base64 <"$1") || exit
    printf '%s' "$encoded" | tr -d '\n'
}

for directory in "$certificate_directory"/*/; do
    secret_name=$(basename "$directory")-identity
    certificate=$(encode_file "$directory/tls.crt")
    key=$(encode_file "$directory/tls.key")
    authority=$(encode_file "$directory/ca.crt")
    # The response has the private key, and must stay out of the log.
    printf '{"data": {"tls.crt": "%s", "tls.key": "%s", "ca.crt": "%s"}}' "$certificate" "$key" "$authority" |
        curl --silent --show-error --fail --max-time 30 --output /dev/null \
            --cacert "$account_directory/ca.crt" --header "Authorization: Bearer $(cat "$account_directory/token")" \
            --header 'Content-Type: application/merge-patch+json' \
            --request PATCH --data-binary @- "$secrets_url/$secret_name"
    echo "renewed $secret_name"
done
