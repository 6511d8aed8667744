// Runs the worker of Perfetto's web UI, which holds its trace processor as WebAssembly, on the
// requests in standard input. The argument is the UI's folder.
const fs = require("fs");
const vm = require("vm");

process.chdir(process.argv[2]);
globalThis.self = globalThis;
globalThis.WorkerGlobalScope = class {};
globalThis.location = { href: "" };
globalThis.XMLHttpRequest = class {
    open(method, name) { this.response = fs.readFileSync(name); }
    send() {}
};
delete process.versions.node; // the bundle is built for browsers alone, and checks
vm.runInThisContext(fs.readFileSync("engine_bundle.js", "utf8"));

setTimeout(() => {
    const port = { postMessage: (reply) => process.stdout.write(reply) };
    self.onmessage({ data: port });
    port.onmessage({ data: new Uint8Array(fs.readFileSync(0)) });
});
