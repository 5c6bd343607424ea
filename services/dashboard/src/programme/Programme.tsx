import { Page } from "../ui/Page";
import { Sections } from "../ui/Sections";
import { Approvals } from "./Approvals";
import { Export } from "./Export";
import { Import } from "./Import";
import { Promotions } from "./Promotions";
import { Rewards } from "./Rewards";
import { Rules } from "./Rules";

const TABS = {
  rules: Rules,
  promotions: Promotions,
  rewards: Rewards,
  approvals: Approvals,
  import: Import,
  export: Export,
};

export function Programme() {
  return (
    <Page title="Programme" about="What members earn, what they can have, and data in and out.">
      <Sections path="/programme" tabs={TABS} />
    </Page>
  );
}
