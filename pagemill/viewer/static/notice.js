// A page that only says something. It may be a bookmark, whose path is that of an earlier start.

import { leadBackToSearch } from "./shared.js";

const root = localStorage.getItem("root");
const [place] = location.pathname.match(/\/documents(\/.*)?$/) ?? [];
if (document.getElementById("back")) leadBackToSearch();
else if (root && place && location.pathname !== root + place) {
  location.replace(root + place + location.search + location.hash);
}
