// Starts each player, and the zoom of each set of drawings, when it first comes into view, so that a long
// report opens at once.

import { Player } from "./player.js";
import { Viewport } from "./viewport.js";

const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (!isIntersecting || !(target instanceof HTMLElement)) continue;
    watcher.unobserve(target);
    const diagrams = target.closest("article")?.querySelectorAll(".model figure") ?? [];
    if (target.matches(".model")) new Viewport(target, Infinity);
    else new Player(target, JSON.parse(target.textContent ?? ""), [...diagrams]);
  }
}, { rootMargin: "400px" });

for (const root of document.querySelectorAll(".player, .model")) watcher.observe(root);
