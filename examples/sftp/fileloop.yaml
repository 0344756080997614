# Loads a folder on an SFTP server. Copy the files in upload/ there, then set the variables.
pipelines:
  sales:
    source:
      url: ${SFTP_URL}              # sftp://loader@files.example.com/outgoing
      options:
        key_file: ${SFTP_KEY_FILE}  # or password; with neither, your usual keys and the agent
        known_hosts: ${SFTP_KNOWN_HOSTS}  # default: ~/.ssh/known_hosts
    columns:
      from_path: '(?P<month>\d{4}-\d{2})'
    pivot:                          # each file on its own, so the months do not collide
      index: [store]
      names_from: metric
      values_from: value
