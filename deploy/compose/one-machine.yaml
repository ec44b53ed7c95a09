# failmine in one container. docs/guides/deploy.md has the commands.
name: failmine

services:
  failmine:
    image: failmine
    pull_policy: build
    build:
      context: ../..
      dockerfile: deploy/Dockerfile
    environment:
      FAILMINE_ACCESS__SEND_TOKEN: ${SEND_TOKEN:?set it in deploy/compose/.env}
      FAILMINE_ACCESS__READ_TOKEN: ${READ_TOKEN:?set it in deploy/compose/.env}
      FAILMINE_ACCESS__FEEDBACK_TOKEN: ${FEEDBACK_TOKEN:-}
    ports:
      - ${BIND:-127.0.0.1}:4317:4317
      - ${BIND:-127.0.0.1}:4318:4318
      - ${BIND:-127.0.0.1}:8432:8432
    volumes:
      - data:/var/lib/failmine
      - ../failmine.toml:/etc/failmine.toml:ro
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    init: true
    restart: unless-stopped
    stop_grace_period: 40s

volumes:
  data:
