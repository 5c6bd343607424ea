# Needs protoc and protoc-gen-grpc-java on PATH. See docs/clients.md.
version: v2
clean: true
inputs:
  - directory: proto
plugins:
  - protoc_builtin: java
    out: proto/clients/java/gen
  - local: protoc-gen-grpc-java
    out: proto/clients/java/gen
