// Each cause of base/cause.h in plain words, with the line that it has in the chart and what to do.

/** @type {Record<string, [words: string, group: string, advice: string, inTheAuditLog?: string]>} */
const CAUSES = {
  no_credentials: ["No credentials", "access", "Give the client a token or a certificate.", "its address"],
  unknown_credentials: ["Unknown credentials", "access", "Compare the client's token or certificate with the [caller] tables."],
  expired_credentials: ["Expired credentials", "access", "Give the caller new ones."],
  malformed_credentials: ["Malformed credentials", "access", "Mend the client's authorization header."],
  bad_proof: ["Wrong AWS signature", "access", "Check the client's secret access key and its clock."],
  no_permission: ["No permission", "access", "Grant it in the caller's table, if it should have it."],
  key_rule: ["A rule of the key", "access", "Compare the call's context and mode with the key's [key] table."],
  unknown_key: ["Unknown key", "key", "Mend the name in the client, or create the key."],
  unknown_version: ["Unknown version", "key", "Mend the number in the client, or leave it out to get the current version."],
  key_disabled: ["Disabled key", "key", "Move the caller to another version, or enable this one."],
  key_unusable: ["Staged, retired, gone or replaced version", "key", "Move the caller to the current version, or activate, restore or rotate the key."],
  key_change: ["Change to a key refused", "key", "The client's error has the reason.", "it too"],
  bad_request: ["Faulty request or item", "request", "Mend the client. Its error names the fault.", "that too"],
  reply_too_large: ["Reply over 4 MiB", "request", "Have the client send smaller batches, or use a stream."],
  too_large: ["Request too large", "request", "Have the client split its batch, or send a large message by SignLarge."],
  unsupported: ["Unsupported request", "request", "See which APIs the server is set to serve."],
  quota: ["Spent quota", "quota", "Slow the caller down, or raise its signatures_per_second and burst."],
  over_burst: ["Batch larger than the burst", "quota", "Have the client split the batch, or raise its burst."],
  queue: ["Full queue", "overload", "Add cores or replicas, or send larger batches and fewer calls."],
  memory: ["No memory to spare", "overload", "Raise limits.memory_mib, or have the caller read its replies."],
  streams: ["Too many streams", "overload", "Have the caller close its streams, or raise limits.streams_per_caller."],
  deadline: ["Too slow for its deadline", "overload", "Give the client more time, or add capacity."],
  cancelled: ["Cancelled by the caller", "request", "Nothing, unless its clients give up waiting."],
  audit_log: ["Audit log cannot be written", "server", "Free space on its disk."],
  unavailable: ["Server unavailable", "server", "See whether it is stopping, or has no back end in service."],
  internal: ["Fault in the server", "server", "Read the server's log."],
};

/** @param {string} name */
export function cause(name, hasAudit = false) {
  const [words, group, advice, logged] = CAUSES[name] ?? [name, "server", ""];
  return { words, group, advice: hasAudit && logged ? `${advice} The audit log has ${logged}.` : advice };
}
