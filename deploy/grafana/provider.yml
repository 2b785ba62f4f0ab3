apiVersion: 1
providers:
  - {name: sigmill, type: file, options: {path: /dashboards}}
