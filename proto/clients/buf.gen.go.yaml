# Needs protoc-gen-go and protoc-gen-go-grpc on PATH. See docs/clients.md.
version: v2
clean: true
inputs:
  - directory: proto
plugins:
  - local: protoc-gen-go
    out: proto/clients/go/gen
  - local: protoc-gen-go-grpc
    out: proto/clients/go/gen
