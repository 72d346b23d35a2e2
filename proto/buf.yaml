version: v2
lint:
  use: [STANDARD]
  # One stream carries many kinds of message, so they are named for the sender.
  except: [RPC_REQUEST_STANDARD_NAME, RPC_RESPONSE_STANDARD_NAME]
breaking:
  use: [FILE]
