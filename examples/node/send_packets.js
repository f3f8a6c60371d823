// Sends a file from `thinvoice encode` to a server, using the .proto file alone.
//   npm install && node send_packets.js HOST:PORT FILE.tvp [GRAMMAR.jsgf]
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { crc32 } from "node:zlib";
import grpc from "@grpc/grpc-js";
import protoLoader from "@grpc/proto-loader";

const [address, packetPath, grammarPath] = process.argv.slice(2);
const SPEECH = 0;

// The layout is in docs/bitstream.md. A record ends where the next begins, and the last one only marks the end.
function readStored(data) {
  const header = data.subarray(0, data.indexOf(0, 5) + 1);
  const records = [];
  for (let at = header.length + 4; at < data.length; ) {
    const kindAndLength = data.readUInt16LE(at + 6);
    const end = at + 8 + (kindAndLength & 1023);
    if (crc32(data.subarray(at, end), crc32(header)) !== data.readUInt32LE(end)) throw new Error("damaged file");
    const payload = kindAndLength >> 10 === SPEECH ? data.subarray(at + 8, end) : undefined;
    records.push({ offset: data.readUInt32LE(at + 2), payload });
    at = end + 4;
  }
  const packets = records.slice(0, -1).map(({ offset, payload }, i) => ({ frames: records[i + 1].offset - offset, payload }));
  return { profileId: header.toString("ascii", 5, header.length - 1), packets };
}

const proto = fileURLToPath(new URL("../../proto/thinvoice/v1/recognizer.proto", import.meta.url));
const { Recognizer } = grpc.loadPackageDefinition(protoLoader.loadSync(proto, { defaults: true })).thinvoice.v1;
const client = new Recognizer(address, grpc.credentials.createInsecure());

const { profileId, packets } = readStored(readFileSync(packetPath));
const grammar = grammarPath && { text: readFileSync(grammarPath, "utf8") };
const call = client.streamingRecognize();
call.on("data", ({ results }) => {
  for (const { alternatives } of results) {
    console.log(alternatives.length ? alternatives[0].words.map(({ word }) => word).join(" ") : "(no match)");
  }
});
call.on("error", (error) => {
  console.error(error.message);
  process.exitCode = 1;
});
call.write({ config: { profile: profileId.match(/^[a-z]+/)[0], profileId, grammar } });
for (const packet of packets) call.write({ packets: [packet] });
call.end();
