name: Redeal
description: Tests an MCP server with `redeal check`, or an agent with `redeal eval`, and writes the job's summary

inputs:
  command:
    description: check or eval
    required: true
  arguments:
    description: The command's other arguments, as bash reads them
    required: true
  out:
    description: The directory for the reports
    default: redeal-results

outputs:
  status:
    description: Redeal's exit status
    value: ${{ steps.run.outputs.status }}

runs:
  using: composite
  steps:
    - run: '"$GITHUB_ACTION_PATH/packaging/action/install"'
      shell: bash
      env:
        GH_TOKEN: ${{ github.token }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}
    - id: run
      run: '"$GITHUB_ACTION_PATH/packaging/action/run"'
      shell: bash
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_ARGUMENTS: ${{ inputs.arguments }}
        INPUT_OUT: ${{ inputs.out }}
