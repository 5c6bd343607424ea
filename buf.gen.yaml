# Run this with `make clients`, which installs the plugins and puts them on PATH.
version: v2
clean: true
inputs:
  - directory: proto
plugins:
  - protoc_builtin: python
    protoc_path: [python, -m, grpc_tools.protoc]
    out: proto/clients/python/gen
    strategy: all
  - local: [python, proto/clients/python/grpc_plugin.py]
    out: proto/clients/python/gen
    strategy: all
  - local: protoc-gen-mypy
    out: proto/clients/python/gen
    opt: quiet
    strategy: all
  - local: protoc-gen-mypy_grpc
    out: proto/clients/python/gen
    opt: quiet
    strategy: all

  - local: protoc-gen-es
    out: proto/clients/typescript/gen
    opt: [target=js+dts, import_extension=js]
    include_imports: true
    strategy: all
