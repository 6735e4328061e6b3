/** Moves the focus among the elements in the event's container that match `selector`, by arrow keys, Home and End. */
export function moveFocus(event: KeyboardEvent, selector: string): void {
  const targets = [...(event.currentTarget as HTMLElement).querySelectorAll<HTMLElement>(selector)];
  const at = targets.findIndex((target) => (target.closest("li") ?? target).contains(document.activeElement));
  const next = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: targets.length - 1 }[event.key];
  if (next === undefined) return;
  event.preventDefault();
  targets[next]?.focus();
}
