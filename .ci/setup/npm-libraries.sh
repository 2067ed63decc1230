# Common npm libraries, which cmd/frockhost's tests bundle into a TypeScript package.
command -v node >/dev/null || apt_install nodejs
command -v npm >/dev/null || apt_install npm
export FROCKHOST_TEST_NPM_LIBRARIES=$scratch/npm-libraries
npm install --prefix "$FROCKHOST_TEST_NPM_LIBRARIES" --no-package-lock --ignore-scripts --no-audit --no-fund --loglevel=error \
	uuid@14.0.3 nanoid@5.1.16 p-limit@7.3.3 dayjs@1.11.23 zod@4.6.7
