import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import { Button } from "./controls.js";
import { sentence } from "./format.js";

interface FormProps {
  /** The submit button's words. */
  action: string;
  disabled?: boolean;
  /** Is given the fields by name. Its failure is shown in the form, which keeps what was typed. */
  onSubmit: (fields: Partial<Record<string, string>>) => Promise<unknown>;
  onCancel?: () => void;
  children?: ComponentChildren;
}

export function Form({ action, disabled, onSubmit, onCancel, children }: FormProps): JSX.Element {
  const [state, setState] = useState<{ isBusy?: boolean; error?: unknown }>({});
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    if (state.isBusy) return;
    setState({ isBusy: true });
    onSubmit(Object.fromEntries(new FormData(event.target as HTMLFormElement)) as Record<string, string>).then(
      () => setState({}),
      (error: unknown) => setState({ error }),
    );
  };
  return (
    <form class="stack" onSubmit={submit}>
      {children}
      {state.error !== undefined && (
        <p class="notice bad" role="alert">
          {sentence(state.error)}
        </p>
      )}
      <div class="buttons">
        {onCancel && <Button onClick={onCancel}>Cancel</Button>}
        <button class="button primary" disabled={disabled} aria-busy={state.isBusy}>
          {action}
        </button>
      </div>
    </form>
  );
}
