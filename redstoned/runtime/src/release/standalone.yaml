      DATABASE_URL: postgres://app:${POSTGRES_PASSWORD:?set it in .env}@database/app
      PGHOST: database
      PGUSER: app
      PGDATABASE: app
      PGPASSWORD: ${POSTGRES_PASSWORD}
    depends_on:
      database:
        condition: service_healthy
  database:
    image: postgres:MAJOR
    restart: unless-stopped
    environment:
      POSTGRES_USER: app
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
      PGDATA: /var/lib/postgresql/data
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, localhost]
      interval: 2s
      retries: 30
volumes:
  data:
  database:
