name: Judge

on:
  schedule:
    - cron: "43 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  AGENT: python agent.py

defaults:
  run:
    shell: bash

jobs:
  judge:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"

      - name: Install failmine, apart from the agent
        env:
          SOURCE: ${{ vars.FAILMINE_SOURCE }}
        run: pipx install --python python "${SOURCE:?set the variable FAILMINE_SOURCE to git+URL@COMMIT}"

      # Install your agent here, and give the next step the keys that it needs.

      - name: Run the scenarios
        run: |
          read -ra agent <<< "$AGENT"
          miner run scenarios --results results.jsonl -- "${agent[@]}" || [ $? = 1 ]

      - name: Judge the trials
        env:
          FAILMINE_JUDGE__URL: ${{ vars.JUDGE_URL }}
          FAILMINE_JUDGE__MODEL: ${{ vars.JUDGE_MODEL }}
          FAILMINE_JUDGE__API_KEY: ${{ secrets.JUDGE_API_KEY }}
        # Indented, the report is a code block whatever the model wrote.
        run: miner judge scenarios --runs results.jsonl --fail-under 0.75 | sed 's/^/    /' | tee -a "$GITHUB_STEP_SUMMARY"
