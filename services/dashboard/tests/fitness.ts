import { AxeBuilder } from "@axe-core/playwright";
import { expect, type Page } from "@playwright/test";

const DESKTOP = { width: 1280, height: 800 };
const PHONE = { width: 360, height: 740 };
/** Each theme and each width is checked once. Pictures are taken of all four pairs. */
const LOOKS = [
  { colorScheme: "dark", size: PHONE, isChecked: true },
  { colorScheme: "light", size: PHONE, isChecked: false },
  { colorScheme: "dark", size: DESKTOP, isChecked: false },
  { colorScheme: "light", size: DESKTOP, isChecked: true },
] as const;

/** Fails if axe finds anything serious in what is on show, or it scrolls sideways. */
export async function expectFitToUse(page: Page, name: string) {
  const pictures = process.env.SCREENSHOTS;
  await expect(page.getByRole("status", { name: "Loading" })).toHaveCount(0);
  for (const { colorScheme, size } of LOOKS.filter((look) => look.isChecked || pictures)) {
    const look = `${name}-${size.width}-${colorScheme}`;
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize(size);
    await expect(page.locator("html")).toHaveAttribute("data-mantine-color-scheme", colorScheme);
    // Colours are judged once they have stopped changing.
    await page.waitForFunction(() =>
      document.getAnimations().every((animation) => !(animation instanceof CSSTransition)),
    );
    const width = () => page.evaluate(() => document.documentElement.scrollWidth);
    await expect.poll(width, look).toBeLessThanOrEqual(size.width);

    const axe = new AxeBuilder({ page }).setLegacyMode().options({ resultTypes: ["violations"] });
    const serious = (await axe.analyze()).violations
      .filter(({ impact }) => impact === "serious" || impact === "critical")
      .flatMap(({ nodes }) =>
        nodes.map(({ html, failureSummary }) => `${html}\n${failureSummary}`),
      );
    expect.soft(serious, look).toEqual([]);
    if (pictures) {
      await page.evaluate(() => scrollTo(0, 0));
      const fullPage = (await page.getByRole("dialog").count()) === 0;
      await page.screenshot({ path: `${pictures}/${look}.png`, fullPage });
    }
  }
}
