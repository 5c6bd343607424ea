import { Autocomplete } from "@mantine/core";
import { IconCoins } from "@tabler/icons-react";
import type { ReactElement } from "react";

import type { Programme } from "#gen/loyalty/v1/programme_pb";
import type { Reward } from "#gen/loyalty/v1/reward_pb";

import { loyalty } from "../api/client";
import { useLoad } from "../api/read";
import { Action } from "../ui/Action";
import { money } from "../ui/format";
import { DecimalInput } from "../ui/inputs";
import { editing, updateRules } from "./update";

async function listRewardsWithValue(signal: AbortSignal): Promise<Reward[]> {
  const rewards: Reward[] = [];
  let pageToken = "";
  do {
    const page = await loyalty.listRewards({ pageSize: 1_000, pageToken }, { signal });
    rewards.push(...page.rewards.filter(({ value }) => value !== ""));
    pageToken = page.nextPageToken;
  } while (pageToken);
  return rewards;
}

/** Every input starts empty, so that no value carries over into the new currency unchecked. */
export function ChangeCurrency({ rules }: { rules: Programme }): ReactElement {
  const { version, currency, earnRate, pointValue } = rules;
  const rewards = useLoad(["rewards with a value"], listRewardsWithValue).data;
  const rewardValues = (rewards ?? []).map((reward) => ({
    rewardId: reward.id,
    name: reward.name,
    oldValue: money(reward.value, reward.currency),
    value: "",
  }));
  return (
    <Action
      {...editing("currency")}
      label="Currency"
      icon={IconCoins}
      button={{ size: "xs", "aria-label": "Edit currency", loading: rewards === undefined }}
      title="Change the currency"
      about="Enter every value in the new currency. Past purchases and vouchers keep theirs."
      initial={{ version, currency: "", earnRate: "", pointValue: "", rewardValues }}
      run={({ version, rewardValues, ...change }) =>
        updateRules(version, {
          ...change,
          rewardValues: rewardValues.map(({ rewardId, value }) => ({ rewardId, value })),
        })
      }
    >
      {(form) => (
        <>
          <Autocomplete
            label="New currency"
            required
            data-autofocus
            data={Intl.supportedValuesOf("currency")}
            limit={6}
            {...form.getInputProps("currency")}
          />
          <DecimalInput
            label="Points for each unit of currency"
            description={`Now ${earnRate} for each ${money("1", currency)}.`}
            required
            {...form.getInputProps("earnRate")}
          />
          <DecimalInput
            label="What a point is worth"
            description={`Now ${money(pointValue, currency)}.`}
            required
            {...form.getInputProps("pointValue")}
          />
          {form.values.rewardValues.map(({ rewardId, name, oldValue }, index) => (
            <DecimalInput
              key={rewardId}
              label={`Value of ${name}`}
              description={`Now ${oldValue}.`}
              required
              {...form.getInputProps(`rewardValues.${index}.value`)}
            />
          ))}
        </>
      )}
    </Action>
  );
}
