// The product graph, whole or reduced.

import { html } from "../dom.js";
import { Viewport } from "../viewport.js";
import { completing, namesIn, question, textField } from "./forms.js";
import { Result } from "./results.js";

const MOST_HEIGHT = 0.44;

/** @param {HTMLElement} root @param {import("./store.js").Store} store @returns {{result: Result}} */
export function productPanel(root, store) {
  const [result, keep] = [new Result(store), textField("", { placeholder: "nothing, for the whole graph" })];
  const draw = async () => {
    const [snapshot, { svg, facts }] = await result.ask("product", { keep: namesIn(keep) });
    const figure = html("figure", { "aria-label": "Product graph" });
    // The server has escaped all text in it.
    figure.insertAdjacentHTML("beforeend", svg);
    const viewport = new Viewport(html("div", { class: "figures" }, [figure]), MOST_HEIGHT);
    viewport.tools.append(html("span", {}, [`${facts}. Where none of its edges is enabled, a state stays.`]));
    result.show(snapshot, [viewport.element]);
    viewport.fit();
  };
  root.append(question("Draw", [completing("Reduce to the signals", keep, () => store.view.names)], draw), result.element);
  return { result };
}
