import { useState } from "react";

const MAX_UNDOS = 200;

interface History<T> {
  past: T[];
  present: T;
  future: T[];
  gesture?: string;
}

/** A value whose changes can be undone. Those in a row with the same `gesture` count as one. */
export function useHistory<T>(initial: T) {
  const [history, set] = useState<History<T>>({ past: [], present: initial, future: [] });
  return {
    present: history.present,
    canUndo: history.past.length > 0,
    canRedo: history.future.length > 0,
    change: (edit: (value: T) => T, gesture?: string) =>
      set(({ past, present, gesture: last }) => ({
        past: gesture && gesture === last ? past : [...past, present].slice(-MAX_UNDOS),
        present: edit(present),
        future: [],
        gesture,
      })),
    endGesture: () => set((now) => ({ ...now, gesture: undefined })),
    reset: (present: T) => set({ past: [], present, future: [] }),
    undo: () =>
      set((now) => {
        const present = now.past.at(-1);
        if (present === undefined) return now;
        return { past: now.past.slice(0, -1), present, future: [now.present, ...now.future] };
      }),
    redo: () =>
      set((now) => {
        const [present, ...future] = now.future;
        return present === undefined ? now : { past: [...now.past, now.present], present, future };
      }),
  };
}
