/** The one menu that can be open. */

import { signal } from "@preact/signals";
import type { LucideIcon } from "lucide-preact";
import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { moveFocus } from "./keys.js";
import { toastError } from "./toast.js";

export interface Action {
  label: string;
  icon: LucideIcon;
  run: () => unknown;
  isDangerous?: boolean;
  /** The key that runs it on a list's focused row. */
  key?: string;
}

interface Open {
  actions: Action[];
  heading?: JSX.Element;
  anchor: DOMRect;
}

const MARGIN = 8;
const open = signal<Open | undefined>(undefined);

/** Opens under the button that was pressed, or at the pointer for a right click. */
export function openMenu(event: MouseEvent, actions: Action[], heading?: JSX.Element): void {
  event.preventDefault();
  const button = (event.currentTarget as HTMLElement).getBoundingClientRect();
  const anchor = event.type === "contextmenu" ? new DOMRect(event.clientX, event.clientY) : button;
  open.value = { actions, heading, anchor };
}

export function runAction({ run }: Action): void {
  Promise.resolve(run()).catch(toastError);
}

export function Menu(): JSX.Element | null {
  return open.value ? <OpenMenu {...open.value} /> : null;
}

/** A modal dialog, so that a click beside it does nothing but close it. */
function OpenMenu({ actions, heading, anchor }: Open): JSX.Element {
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const menu = element.current!;
    menu.showModal();
    const { offsetWidth: width, offsetHeight: height } = menu;
    const fitsBelow = anchor.bottom + height + 2 * MARGIN < innerHeight;
    const left = anchor.width ? anchor.right - width : anchor.left;
    menu.style.left = `${Math.max(MARGIN, Math.min(left, innerWidth - width - MARGIN))}px`;
    menu.style.top = `${Math.max(MARGIN, fitsBelow ? anchor.bottom + 4 : anchor.top - height - 4)}px`;
  }, [anchor]);
  const close = (): void => {
    element.current?.close();
    open.value = undefined;
  };
  const choose = (action: Action): void => {
    close();
    runAction(action);
  };
  return (
    <dialog ref={element} class="menu" aria-label="Menu" onCancel={close} onClick={close}>
      {heading && <header>{heading}</header>}
      <div role="menu" onKeyDown={(event) => moveFocus(event, "button")}>
        {actions.map((action) => (
          <button
            key={action.label}
            role="menuitem"
            class={action.isDangerous ? "bad" : ""}
            onClick={() => choose(action)}
          >
            <action.icon /> {action.label}
          </button>
        ))}
      </div>
    </dialog>
  );
}
