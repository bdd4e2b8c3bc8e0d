// The fields of a sale, for making one and for editing it.

import { choice, field } from "./dom.js";

/** @import { Sale } from "../api.js" */

const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;

/** @param {string | null | undefined} instant */
function onWallClock(instant) {
  if (!instant) return "";
  const date = new Date(instant);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
}

/** @param {Partial<Sale>} sale */
export function saleFields(sale = {}) {
  /** @param {number | null | undefined} value */
  const whole = (value, min = "0") => ({ type: "number", min, value: String(value ?? "") });
  const moment = { type: "datetime-local", step: "1" };
  return [
    field("Title", "title", { value: sale.title ?? "" }),
    field("Stock, in all", "stock", { ...whole(sale.stock), required: true }),
    field("Limit for each buyer", "per_buyer", whole(sale.id ? sale.per_buyer : 1, "1")),
    field(`Opens at (${zone})`, "opens_at", { ...moment, value: onWallClock(sale.opens_at) }),
    field(`Closes at (${zone})`, "closes_at", { ...moment, value: onWallClock(sale.closes_at) }),
    field("Price in minor units (1999 is 19.99)", "price", whole(sale.price)),
    field("Currency, such as EUR", "currency", { value: sale.currency ?? "", maxLength: 3 }),
    field("Seconds to pay (900 with a price)", "hold_seconds", whole(sale.hold_seconds)),
    field("Checkout address", "checkout_url", { type: "url", value: sale.checkout_url ?? "" }),
    field(
      "Waiting room: admit a second",
      "admit_per_second",
      whole(sale.gate?.admit_per_second, "1"),
    ),
    choice(
      "Proof of work",
      "proof_of_work",
      [
        ["", "Off"],
        ["on", "On"],
      ],
      sale.gate?.proof_of_work ? "on" : "",
    ),
  ];
}

/**
 * The terms that the form gives. With `before`, only those that were changed, as a merge patch, so
 * that saving does not undo what somebody else has set meanwhile.
 * @param {Record<string, string>} values
 * @param {Record<string, string>} [before]
 */
export function saleTerms(values, before = {}) {
  /** @type {Record<string, unknown>} */
  const terms = {};
  /** @type {Record<string, unknown>} */
  const gate = {};
  for (const [name, text] of Object.entries(values)) {
    if (name === "id" || text === (before[name] ?? "")) continue;
    const target = ["admit_per_second", "proof_of_work"].includes(name) ? gate : terms;
    if (text === "") target[name] = null;
    else if (name.endsWith("_at")) target[name] = new Date(text).toISOString();
    else if (name === "currency") target[name] = text.toUpperCase();
    else if (name === "proof_of_work") target[name] = true;
    else target[name] = ["title", "checkout_url"].includes(name) ? text : Number(text);
  }
  return Object.keys(gate).length > 0 ? { ...terms, gate } : terms;
}

/** @param {HTMLElement[]} fields */
export function valuesOf(fields) {
  const inputs = fields.map((label) => /** @type {HTMLInputElement} */ (label.lastChild));
  return Object.fromEntries(inputs.map(({ name, value }) => [name, value]));
}
