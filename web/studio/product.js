// The product graph, whole or reduced.

import { html } from "../dom.js";
import { Asker } from "./api.js";
import { completing, form, textField } from "./forms.js";

/** @param {HTMLElement} root @param {import("./store.js").Store} store */
export function productPanel(root, store) {
  const [asker, keep, result] = [new Asker(), textField("", { placeholder: "nothing, for the whole graph" }), html("div")];
  const draw = async () => {
    const { svg, facts } = await asker.ask("product", { ...(await store.document()), keep: keep.value.split(/[\s,]+/).filter(Boolean) });
    const figure = html("figure", { "aria-label": "Product graph" }, [html("figcaption", {}, [facts]), html("p", { class: "faint" }, ["Where none of its edges is enabled, a state stays."])]);
    // The server has escaped all text in it.
    figure.insertAdjacentHTML("beforeend", svg);
    result.replaceChildren(figure);
  };
  root.append(html("div", { class: "row" }, [form("Draw", [completing("Reduce to the signals", keep, () => store.view.names)], draw), asker.element]), result);
  store.on("text", () => result.replaceChildren());
}
