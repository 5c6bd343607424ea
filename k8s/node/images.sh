# shellcheck shell=bash
# Stand-ins for the images that the kind overlay names, made of this machine's programs.

# stand_in IMAGE ENTRYPOINT_JSON PROGRAM...
stand_in() {
    local image=$1 entrypoint=$2 dir program library
    shift 2
    dir=$(mktemp -d -p /run)
    for program; do
        install -D "$(realpath "$program")" "$dir/root/usr/local/bin/$(basename "$program")"
        for library in $(ldd "$(realpath "$program")" 2>/dev/null | grep -o '/[^ ]*'); do
            install -D "$library" "$dir/root/lib/$(basename "$library")"
        done
    done
    library=$(ldd /bin/sh | grep -o '/[^ ]*/ld-linux[^ ]*')
    install -D "$library" "$dir/root$library"
    install -D -m 644 {,"$dir/root"}/etc/ssl/certs/ca-certificates.crt

    tar -C "$dir/root" -cf "$dir/layer.tar" .
    jq -n --argjson entrypoint "$entrypoint" --arg layer "sha256:$(sha256sum <"$dir/layer.tar" | cut -c -64)" \
        --arg architecture "$(dpkg --print-architecture)" '{
            os: "linux", architecture: $architecture, rootfs: {type: "layers", diff_ids: [$layer]},
            config: {Entrypoint: $entrypoint, Env: ["PATH=/usr/local/bin"]}}' >"$dir/config.json"
    jq -n --arg image "$image" '[{Config: "config.json", RepoTags: [$image], Layers: ["layer.tar"]}]' \
        >"$dir/manifest.json"
    tar -C "$dir" -c manifest.json config.json layer.tar | ctr --namespace k8s.io images import - >/dev/null
    rm -rf "$dir"
}

import_images() {
    local image redis
    redis=$(dirname "$(realpath "$(command -v redis-server)")")
    stand_in pause:local '["busybox", "sleep", "inf"]' "$(command -v busybox)"
    for image in $(kubectl kustomize k8s/overlays/kind | sed -n 's/^ *image: //p' | sort -u); do
        case $image in
        loyalty-mesh:*) stand_in "$image" '["loyalty"]' "$(command -v loyalty)" ;;
        envoyproxy/envoy:*) stand_in "$image" '["envoy"]' "$(command -v envoy)" ;;
        temporalio/temporal:*) stand_in "$image" '["temporal"]' "$(command -v temporal)" ;;
        redis:*) stand_in "$image" '[]' "$(command -v redis-server)" "$redis/redis-cli" ;;
        *) fail "there is no stand-in for $image" ;;
        esac
    done
}
