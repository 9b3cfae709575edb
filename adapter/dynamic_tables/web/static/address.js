// The selection is in the address, so that a link can point at a table.

import { html } from "./dom.js";

const addressOf = (id) => (id ? `#${new URLSearchParams({ table: id })}` : "");

export const selectedId = () => new URLSearchParams(location.hash.slice(1)).get("table");
export const select = (id) => (location.hash = addressOf(id));
export const link = ({ id, label }) => html("a", { href: addressOf(id), "data-id": id }, label);
