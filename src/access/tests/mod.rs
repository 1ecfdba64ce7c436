mod difference;
mod permissions;
