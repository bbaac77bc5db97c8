// Starts `csmv lsp` for .csm and .cxl files.

const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

/** @type {LanguageClient | undefined} */
let client;

/** @param {vscode.ExtensionContext} context */
exports.activate = (context) => {
  const documentSelector = [
    { language: "csm", scheme: "file" },
    { language: "csm", scheme: "untitled" },
    { pattern: "**/*.cxl", scheme: "file" },
  ];

  // Any XML file activates the extension, and most are no models.
  /** @param {vscode.TextDocument} document */
  const startFor = async (document) => {
    if (client || !vscode.languages.match(documentSelector, document)) return;
    const command = vscode.workspace.getConfiguration("csmv").get("path", "csmv");
    const fileEvents = vscode.workspace.createFileSystemWatcher("**/*.{csm,cxl}");
    context.subscriptions.push(fileEvents);
    client = new LanguageClient("csmv", { command, args: ["lsp"] }, { documentSelector, synchronize: { fileEvents } });
    await client.start();
  };

  context.subscriptions.push(vscode.workspace.onDidOpenTextDocument(startFor));
  return Promise.all(vscode.workspace.textDocuments.map(startFor));
};

exports.deactivate = () => client?.stop();
