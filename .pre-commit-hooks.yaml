- id: gateway-check
  name: gateway check
  description: Lint MCP configs for harmful launch entries, secrets and policy mistakes
  entry: gateway check
  language: rust
  files: |
    (?x)(^|/)(
      gateway\.toml
      | \.?mcp\.json
      | mcp[-_]config\.json
      | claude_desktop_config\.json
      | cline_mcp_settings\.json
      | opencode\.jsonc?
      | \.codex/config\.toml
      | \.(gemini|zed)/settings\.json
    )$
