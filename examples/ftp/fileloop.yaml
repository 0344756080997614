# Loads a folder on an FTP server. Copy the files in upload/ there, then set the variables.
pipelines:
  sales:
    source:
      url: ${FTP_URL}               # ftps://loader@ftp.example.com/outgoing, or plain ftp://
      options:
        password: ${FTP_PASSWORD}
    columns:
      from_path: '(?P<month>\d{4}-\d{2})'
    pivot:                          # each file on its own, so the months do not collide
      index: [store]
      names_from: metric
      values_from: value
