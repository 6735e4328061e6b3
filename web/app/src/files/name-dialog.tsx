import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { type Closable, Dialog } from "../ui/dialog.js";
import { Form } from "../ui/form.js";

interface Props extends Closable {
  title: string;
  action: string;
  /** The name to start from, and how much of it typing replaces. */
  initial?: { name: string; selected: number };
  onName: (name: string) => Promise<void>;
}

export function NameDialog({ title, action, initial, onName, close }: Props): JSX.Element {
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => input.current?.setSelectionRange(0, initial?.selected ?? 0), []);
  const submit = async (name: string): Promise<void> => {
    // The API would take either as a path.
    if (name === "" || name.includes("/")) throw new Error(name ? "A name cannot hold a slash" : "Type a name");
    await onName(name);
    close();
  };
  return (
    <Dialog title={title} close={close}>
      <Form action={action} onSubmit={({ name = "" }) => submit(name.trim())} onCancel={close}>
        <label class="field">
          Name
          <input ref={input} name="name" defaultValue={initial?.name} autocomplete="off" spellcheck={false} autofocus />
        </label>
      </Form>
    </Dialog>
  );
}
