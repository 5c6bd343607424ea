"""gRPC's Python generator as a buf plugin. grpcio-tools has it only inside its own protoc."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from google.protobuf.compiler.plugin_pb2 import CodeGeneratorRequest, CodeGeneratorResponse
from google.protobuf.descriptor_pb2 import FileDescriptorSet

request = CodeGeneratorRequest.FromString(sys.stdin.buffer.read())
response = CodeGeneratorResponse(supported_features=CodeGeneratorResponse.FEATURE_PROTO3_OPTIONAL)

with TemporaryDirectory() as out:
    protoc = [sys.executable, "-m", "grpc_tools.protoc", "--descriptor_set_in=/dev/stdin"]
    subprocess.run(
        [*protoc, f"--grpc_python_out={out}", *request.file_to_generate],
        input=FileDescriptorSet(file=request.proto_file).SerializeToString(),
        check=True,
    )
    for path in sorted(Path(out).rglob("*.py")):
        response.file.add(name=path.relative_to(out).as_posix(), content=path.read_bytes().decode())

sys.stdout.buffer.write(response.SerializeToString())
