import { createTheme, type CSSVariablesResolver } from "@mantine/core";

const closeButtonProps = { "aria-label": "Close" };

export const theme = createTheme({
  primaryColor: "indigo",
  primaryShade: 7,
  fontFamily: "'Inter Variable', system-ui, sans-serif",
  defaultRadius: "md",
  respectReducedMotion: true,
  cursorType: "pointer",
  colors: {
    // prettier-ignore
    dark: ["#dfe2ea", "#c3c8d4", "#9ba3b4", "#6b7385", "#343a48", "#2a2f3b", "#222631", "#191c25", "#11131a", "#0b0d12"],
  },
  headings: {
    fontWeight: "650",
    sizes: { h1: { fontSize: "1.6rem" }, h2: { fontSize: "1rem" }, h3: { fontSize: "0.875rem" } },
  },
  components: {
    Badge: { defaultProps: { variant: "light", tt: "none", fw: 600, fz: 12, radius: "sm" } },
    Drawer: { defaultProps: { position: "right", closeButtonProps } },
    InputWrapper: {
      defaultProps: { inputWrapperOrder: ["label", "input", "error", "description"] },
    },
    Modal: { defaultProps: { closeButtonProps, size: 520 } },
    Notification: { defaultProps: { closeButtonProps, withBorder: true } },
    Table: { defaultProps: { verticalSpacing: "xs" } },
    TextInput: { defaultProps: { autoComplete: "off" } },
    Tooltip: { defaultProps: { events: { hover: true, focus: true, touch: true } } },
  },
});

/** The library's quiet and coloured text is too faint for WCAG AA. */
export const variables: CSSVariablesResolver = () => ({
  variables: {},
  light: {
    "--canvas": "#f6f7fa",
    "--good": "#066649",
    "--mantine-color-dimmed": "#596173",
    "--mantine-color-error": "#c92a2a",
    "--mantine-color-placeholder": "#6b7385",
    "--mantine-color-cyan-light-color": "#095c6b",
    "--mantine-color-indigo-light-color": "#2b3fa0",
    "--mantine-color-red-light-color": "#a61e1e",
    "--mantine-color-teal-light-color": "#066649",
    "--mantine-color-yellow-light-color": "#7a4a00",
  },
  dark: {
    "--canvas": "#11131a",
    "--good": "#63e6be",
    "--mantine-color-anchor": "#91a7ff",
    "--mantine-color-error": "#ff8787",
    "--mantine-color-placeholder": "#9ba3b4",
    "--mantine-color-gray-light": "#2a2f3b",
    "--mantine-color-yellow-light": "#3a3012",
    "--mantine-color-yellow-light-hover": "#4a3d16",
    "--mantine-color-yellow-light-color": "#ffe066",
  },
});
