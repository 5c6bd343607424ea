// Generates the client in gen/, from the contracts that build.rs has put there.

import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import {
  CodeGeneratorRequestSchema,
  CodeGeneratorResponseSchema,
  FileDescriptorSetSchema,
} from "@bufbuild/protobuf/wkt";

const contracts = fromBinary(FileDescriptorSetSchema, readFileSync("gen/descriptors.pb")).file;
const request = create(CodeGeneratorRequestSchema, {
  protoFile: contracts,
  // The runtime ships the well-known types.
  fileToGenerate: contracts
    .map((file) => file.name)
    .filter((name) => !name.startsWith("google/protobuf/")),
  parameter: "target=ts",
});
const output = execFileSync("protoc-gen-es", {
  input: toBinary(CodeGeneratorRequestSchema, request),
  maxBuffer: Infinity,
});
const response = fromBinary(CodeGeneratorResponseSchema, output);
if (response.error) throw new Error(response.error);

for (const { name, content } of response.file) {
  const path = join("gen", name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
}
