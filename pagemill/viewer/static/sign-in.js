// Trades the secret in the address for a cookie, and leaves it out of the tab's history.

const secret = location.hash.slice(1);
history.replaceState(null, "", "/");
const response = secret && (await fetch("/", { method: "POST", body: secret }));
if (response.ok) localStorage.setItem("root", await response.text()); // which is kept by port
location.replace(`${localStorage.getItem("root") ?? ""}/documents`);
