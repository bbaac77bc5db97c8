// Starts each player when it first comes into view, so that a long report opens at once.

import { Player } from "./player.js";

const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (!isIntersecting || !(target instanceof HTMLElement)) continue;
    watcher.unobserve(target);
    const diagrams = target.closest("article")?.querySelectorAll(".model figure") ?? [];
    new Player(target, JSON.parse(target.textContent ?? ""), [...diagrams]);
  }
}, { rootMargin: "400px" });

for (const root of document.querySelectorAll(".player")) watcher.observe(root);
