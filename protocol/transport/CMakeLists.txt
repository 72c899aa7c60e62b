# Connections, credentials, and how daemons are started and found.
