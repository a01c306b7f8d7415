// Trades the secret in the address for a cookie, and leaves it out of the tab's history.

const secret = location.hash.slice(1);
history.replaceState(null, "", "/");
if (secret) await fetch("/", { method: "POST", body: secret });
location.replace("/documents");
