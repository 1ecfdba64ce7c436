mod difference;
mod mapping;
mod permissions;
