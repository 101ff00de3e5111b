# The checks that need the conformance tool's own fixtures. Any other failure fails the run, and so
# does one of these that passes.
server:
  # These call a tool named test_missing_capability.
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  - server-stateless:sep-2575-missing-capability-http-400
  # This calls a tool named test_streaming_elicitation.
  - server-stateless:sep-2575-http-server-no-independent-requests-on-stream
  # This calls a tool named test_logging_tool.
  - server-stateless:sep-2575-server-no-log-without-loglevel
