import { createStore } from "./store";

/** In sessionStorage, so that it ends with the tab, and no cookie lets another site use it. */
const SECRET = "secret";

/** Whether the gateway has refused a call for want of credentials. */
export const needsSignIn = createStore(false);

export const savedSecret = () => sessionStorage.getItem(SECRET);

/** Both load the page again, so that nothing read with the old credentials stays in memory. */
export function signIn(secret: string) {
  sessionStorage.setItem(SECRET, secret);
  location.reload();
}

export function signOut() {
  sessionStorage.removeItem(SECRET);
  location.reload();
}
