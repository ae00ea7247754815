// Keeps a page up to date by fetching it again and changing only what differs, so that
// focus, scrolling and typed text stay. The server does all the rendering and escaping.
"use strict";
{
  const interval = 2000;
  const intervalUnseen = 20000; // enough to keep the charts going
  const patience = 30000;
  let wanted = true;
  let updatedAt = new Date();

  // These attributes are the viewer's doing, and an element with data-own is this script's.
  const isViewers = (name) => name === "open" || name === "data-sent";

  const patch = (old, fresh) => {
    if (old.nodeName !== fresh.nodeName || old.getAttribute?.("id") !== fresh.getAttribute?.("id")) return old.replaceWith(fresh);
    if (old.nodeType !== Node.ELEMENT_NODE) {
      if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
      return;
    }
    if (old.hasAttribute("data-own") || old.isEqualNode(fresh)) return;
    for (const name of old.getAttributeNames()) {
      if (!fresh.hasAttribute(name) && !isViewers(name)) old.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) {
      if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    }
    const olds = [...old.childNodes];
    const freshes = [...fresh.childNodes];
    freshes.forEach((child, i) => (olds[i] ? patch(olds[i], child) : old.append(child)));
    for (const extra of olds.slice(freshes.length)) extra.remove();
  };

  const warn = (cause) => {
    const text = cause && `${cause} This page is as of ${updatedAt.toISOString().slice(11, 19)} UTC.`;
    const banner = document.getElementById("stale");
    if (banner.textContent !== text) banner.textContent = text;
  };

  const update = async () => {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(patience) });
    if (response.status === 401) return location.reload();
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (!page.getElementById("stale")) return warn("Something other than the console is answering.");
    if (!response.ok) {
      return warn(page.title === document.title ? "" : `${page.querySelector("h1").textContent}.`);
    }
    document.title = page.title;
    patch(document.body, page.body);
    updatedAt = new Date();
    warn("");
  };

  const tick = async () => {
    if (!document.body.hasAttribute("data-live")) return;
    const selecting = getSelection().type === "Range";
    const due = !document.hidden || new Date() - updatedAt > intervalUnseen;
    if (wanted && due && !selecting) await update().catch(() => warn("The console cannot be reached."));
    setTimeout(tick, interval);
  };
  setTimeout(tick, interval / 2);

  addEventListener("click", ({ target }) => {
    if (target.id !== "live") return;
    wanted = !wanted;
    target.setAttribute("aria-pressed", wanted);
    target.textContent = wanted ? "Live" : "Frozen";
  });
}
